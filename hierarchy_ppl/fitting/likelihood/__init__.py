"""The probability of the responses, given each participant's and the population's parameters."""
