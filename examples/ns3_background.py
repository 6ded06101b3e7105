"""Video on the swarm's channel: `--set network.ns3_hook=examples/ns3_background.py:install`."""


def install(setup):
    ns3 = setup.ns3
    setup.include("ns3/packet-socket-client.h", "ns3/packet-socket-helper.h")
    camera, screen = setup.add_radio([0, 50, 30]), setup.add_radio([0, 60, 0])
    ns3.PacketSocketHelper().Install(camera.GetNode())

    address = ns3.PacketSocketAddress()
    address.SetSingleDevice(camera.GetIfIndex())
    address.SetPhysicalAddress(screen.GetAddress())
    address.SetProtocol(0x88B6)

    video = ns3.CreateObject[ns3.PacketSocketClient]()
    video.SetRemote(address)
    for name, value in {"PacketSize": "1250", "Interval": "500us", "MaxPackets": "0"}.items():
        video.SetAttribute(name, ns3.StringValue(value))  # 20 Mbit/s, for ever
    camera.GetNode().AddApplication(video)
