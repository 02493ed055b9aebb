"""From a NumPyro model function to the numbers and formulas that every method works on."""
