CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, password_hash TEXT);
INSERT INTO customers VALUES (1, 'Ada', 'x1'), (2, 'Grace', 'x2');

CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INT, total DECIMAL(8,2), updated_at TIMESTAMP);
INSERT INTO orders VALUES
    (1, 1, 19.99, '2026-03-01 09:00'), (2, 1, 5.00, '2026-03-02 10:30'), (3, 2, 42.50, '2026-03-02 16:00');

CREATE TABLE audit_log (line TEXT);
