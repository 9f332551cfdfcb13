"""Tables of texts: CSV, TSV, JSON, Parquet, Excel, TMX and data frames."""
