"""DPtest (Cheng et al. 2018): joint segmentation of all samples and association testing."""
