"""The use cases that every front end shares. Typed data goes in and out, and nothing here prints, prompts or exits."""
