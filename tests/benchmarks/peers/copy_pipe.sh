#!/usr/bin/env bash
# One table, with its key, from one psql to another.
set -euo pipefail
source=${SHOP_URL/+psycopg/} target=${WAREHOUSE_URL/+psycopg/}
psql -Xq "$source" -c "COPY orders_0 TO STDOUT" |
    psql -Xq1 "$target" -c "CREATE TABLE raw.orders_0 ($DEFINITION)" -c "COPY raw.orders_0 FROM STDIN"
