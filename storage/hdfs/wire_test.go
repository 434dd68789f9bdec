package hdfs

import (
	"bytes"
	"testing"
)

func FuzzReadPacket(f *testing.F) {
	f.Add(packet{requestHeader(saslCallID), message{}.withUint(saslState, saslWrap).withString(saslToken, "token")}.encode())
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := readPacket(bytes.NewReader(data))
		if err != nil {
			return
		}
		again, err := readPacket(bytes.NewReader(p.encode()))
		if err != nil || !bytes.Equal(again.encode(), p.encode()) || again.callID() != p.callID() {
			t.Fatalf("%x came back as %x: %v", p, again, err)
		}
		if stray(p).Error() == "" || dataNodeAddress(p[1], false) == "" {
			t.Fatal("a packet has no description")
		}
	})
}
