"""What all pages share: access rules, middleware, error pages and template tags."""
