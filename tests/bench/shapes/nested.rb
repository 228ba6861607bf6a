# Makes, writes and parses nested documents, through blocks and C extensions.
require 'json'
def document(depth) = depth.zero? ? 'leaf' * 200 : (1..3).to_h { |key| ["k#{key}", [document(depth - 1)]] }
puts (1..12).sum { JSON.parse(JSON.generate(document(8))).size }
