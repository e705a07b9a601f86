"""An author's own chart: any curves over any variable. It is given a function, and knows no expressions."""
