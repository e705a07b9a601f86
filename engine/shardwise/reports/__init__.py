"""Each answer's facts and tables, made once as plain data, and the renderers that write them.

`document.py` has what a report is made of. Each answer has a module, `render/` has the renderers, and
`export/` has the files that a plan can be saved as.
"""
