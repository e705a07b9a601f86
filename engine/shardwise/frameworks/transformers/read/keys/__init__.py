"""Every key of each tool's own schema, as read, harmless or unmodelled.

The tests hold these lists to a record of the schemas, which is made from the tools' source.
"""
