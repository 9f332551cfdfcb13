"""Tables of texts: CSV, TSV, JSON Lines, Parquet and data frames."""
