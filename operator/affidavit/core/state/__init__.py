"""Indexes of the objects, and questions that only need those."""
