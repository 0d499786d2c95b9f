from ssescope.cli.main import ssescope

ssescope()
