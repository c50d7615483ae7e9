"""A private certificate authority."""

import ssl
import subprocess

CURVE = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]


def openssl(*args, **options):
    return subprocess.run(["openssl", *map(str, args)], check=True, capture_output=True, **options).stdout


class Authority:
    def __init__(self, folder, name="ca"):
        self.folder = folder
        self.file, self.key = self.certify(name, *CURVE, "-addext", "keyUsage=keyCertSign")

    def certify(self, name, *args):
        files = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        openssl("req", "-x509", "-nodes", "-subj", f"/CN={name}", "-out", files[0], "-keyout", files[1], *args)
        return files

    def issue(self, name, key=CURVE):
        """The files of a certificate for 127.0.0.1, and of its key."""
        extensions = ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"]
        return self.certify(name, *key, "-CA", self.file, "-CAkey", self.key, *extensions)

    def trust(self):
        return ssl.create_default_context(cafile=self.file)
