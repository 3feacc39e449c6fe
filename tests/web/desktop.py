"""A desktop's notification service. Prints `ready`, then each notification as a line of JSON.

usage: desktop.py BUS_ADDRESS
"""

import json
import sys

from jeepney import HeaderFields, MessageType, message_bus, new_method_return
from jeepney.io.blocking import open_dbus_connection

REPLIES = {
    "GetServerInformation": ("ssss", ("test", "test", "1", "1.2")),
    "GetCapabilities": ("as", (["body", "body-markup"],)),
    "Notify": ("u", (1,)),
}

bus = open_dbus_connection(sys.argv[1])
bus.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
print("ready", flush=True)
while True:
    call = bus.receive()
    method = call.header.fields.get(HeaderFields.member)
    if call.header.message_type == MessageType.method_call and method in REPLIES:
        if method == "Notify":
            print(json.dumps({"title": call.body[3], "text": call.body[4]}), flush=True)
        bus.send(new_method_return(call, *REPLIES[method]))
