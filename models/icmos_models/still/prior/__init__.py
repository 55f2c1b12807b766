"""The deep image prior. Only this part of the enhancer needs torch."""
