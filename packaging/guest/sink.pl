# Takes what is posted to port 8086, and prints it. The machine has no other program that listens.
use strict;
use warnings;
use IO::Socket::INET;

$| = 1;
my $server = IO::Socket::INET->new(LocalAddr => '127.0.0.1:8086', Listen => 5, ReuseAddr => 1) or die $!;
while (my $client = $server->accept) {
    my $head = do { local $/ = "\r\n\r\n"; <$client> } // next;
    my ($length) = $head =~ /^content-length: (\d+)/im;
    read $client, my $body, $length // 0;
    print "$body\n";
    print $client "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n";
}
