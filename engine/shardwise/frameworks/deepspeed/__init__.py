"""DeepSpeed, whose configs are read. Its runs are priced as the generic framework's."""
