"""Labels outliers and renewals: first by a model that assumes no shape of wear, and then by the fitted one."""
