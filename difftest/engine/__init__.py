"""What every suite needs: reducing, fusing, hit rates, recipes, and the context of a job."""
