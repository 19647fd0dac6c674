"""The database. A `reader.Store` opens and reads it, and a `ledger.Ledger` writes one run to it."""
