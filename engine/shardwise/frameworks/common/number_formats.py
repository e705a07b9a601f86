"""Number formats: their widths in bytes, and their names."""

BF16, FP32 = 2, 4
# PyTorch and JAX name them alike.
DTYPES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
