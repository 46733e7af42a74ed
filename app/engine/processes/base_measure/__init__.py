"""The base measure: distributions of atom locations, and integration over a location-dependent parameter."""
