"""The still enhancer: a prior, fusion and refinement."""
