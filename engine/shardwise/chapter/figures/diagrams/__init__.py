"""The figures that show how arrays, chips and stages are laid out."""
