"""The mitmproxy addon, shipped inside the package as a file for `mitmdump -s`."""
