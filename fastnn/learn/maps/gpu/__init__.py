"""The winner search and the batch rule with `device="cuda"`. Import these only after `devices.check`."""
