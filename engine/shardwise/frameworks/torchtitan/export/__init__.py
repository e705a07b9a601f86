"""A job and its layout, written as the settings of torchtitan."""
