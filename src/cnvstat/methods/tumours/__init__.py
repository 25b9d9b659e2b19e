"""What a scan of tumours adds: arms, genomic instability and their signals."""
