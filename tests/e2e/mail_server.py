"""An SMTP server on a free loopback port, for tests: mail_server.py FOLDER

Writes FOLDER/pid and FOLDER/port, and each message, decoded, as a line of JSON to FOLDER/inbox.
While FOLDER/down exists it answers "try again later".
"""

import asyncio
import email
import email.policy
import json
import os
import pathlib
import sys

from aiosmtpd.smtp import SMTP

FOLDER = pathlib.Path(sys.argv[1])


class Inbox:
    async def handle_DATA(self, _server, _session, envelope):
        if (FOLDER / "down").exists():
            return "451 try again later"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        entry = {
            "to": envelope.rcpt_tos,
            "headers": {name: str(value) for name, value in message.items()},
            "text": message.get_body(("plain",)).get_content(),
            "html": message.get_body(("html",)).get_content(),
            "attached": {
                part.get_filename(): part.get_content() for part in message.iter_attachments()
            },
        }
        with open(FOLDER / "inbox", "a", encoding="utf-8") as inbox:
            inbox.write(json.dumps(entry) + "\n")
        return "250 OK"


async def serve():
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: SMTP(Inbox(), hostname="localhost"), "127.0.0.1", 0)
    (FOLDER / "pid").write_text(str(os.getpid()))
    (FOLDER / "port").write_text(str(server.sockets[0].getsockname()[1]))
    await server.serve_forever()


asyncio.run(serve())
