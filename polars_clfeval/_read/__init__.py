"""From whatever the caller gave to `Rows`. Only this part knows names, dtypes and layouts."""
