"""The rules that no dialect owns: about the answer, the framing and the transport."""
