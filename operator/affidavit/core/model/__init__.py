"""Values: the objects as the core holds them, the evidence, and the requests that a pass asks for."""
