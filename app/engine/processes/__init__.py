"""Beta, gamma and kernel beta processes: laws, truncation, sampling and moments."""
