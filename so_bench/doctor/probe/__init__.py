"""Small experiments on one unloaded servo, which settle what the public sources dispute."""
