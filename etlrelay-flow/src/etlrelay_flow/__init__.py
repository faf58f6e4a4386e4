"""YAML version 2. Data goes one way: `loading` → `plan` → `checker` → `running` → `publishing`."""
