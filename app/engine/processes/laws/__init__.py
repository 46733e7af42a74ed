"""Weight laws: Lévy densities of atom weights per unit of base mass, and their observation models."""
