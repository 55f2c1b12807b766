"""The denoising networks: inference here and in `fused`, torch only in `training`."""
