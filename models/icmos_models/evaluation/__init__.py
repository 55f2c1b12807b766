"""Scores denoisers on clean clips, beside baselines that need no outside weights."""
