migration: false
