"""Fine-mapping: the genes or segments that explain each signal of a scan."""
