"""The database. A `reader.Store` opens and reads it, and a `writer.FindingWriter` writes one run to it."""
