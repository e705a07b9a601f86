"""Which models Megatron-LM builds, and from which parts."""
