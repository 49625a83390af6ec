"""The steps of a refresh that has work to do. Each joins the plain stages to the store."""
