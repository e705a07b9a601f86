"""Each answer's facts and tables, made once as plain data, and the renderers that write them."""
