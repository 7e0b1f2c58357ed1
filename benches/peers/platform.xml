<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1"><zone id="world" routing="Full">
<cluster id="c" prefix="n" suffix="" radical="1-64" core="16" speed="1Gf" bw="100Gbps" lat="1us"
  topology="FAT_TREE" topo_parameters="2;8,8;1,8;1,1" loopback_bw="100GBps" loopback_lat="0"/>
</zone></platform>
