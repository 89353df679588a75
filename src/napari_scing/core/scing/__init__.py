"""The steps of SCING (Littman et al. 2023)."""
