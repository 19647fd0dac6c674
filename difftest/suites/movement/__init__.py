"""Built-ins that move data or say where a work-item is: everything in `builtins` that is not arithmetic."""
