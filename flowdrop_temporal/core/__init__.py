"""What every other package uses: JSON values, errors, limits, schemas and YAML. It does no I/O."""
