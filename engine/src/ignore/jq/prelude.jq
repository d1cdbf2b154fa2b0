# The built-in functions that need no Rust. Those whose names start with `_` are helpers.

def not: if . then false else true end;
def error($value): $value | error;
def _list: if type == "array" or . == null then . else error end;

def nulls: select(type == "null");
def values: select(type != "null");
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def _nests: type as $type | $type == "object" or $type == "array";
def iterables: select(_nests);
def scalars: select(_nests | not);

def first: .[0];
def last: .[-1];
def nth($position): .[$position];
def first(source): label $done | source | (., break $done);
def last(source): [source][-1:][];
def isempty(source): first((source | false), true);
def limit($count; source):
  if $count < 0 then error
  elif $count == 0 then empty
  else label $done | foreach source as $item (0; . + 1; $item, (select(. >= $count) | break $done))
  end;
def range($upto): range(0; $upto; 1);
def range($from; $upto): range($from; $upto; 1);
def range($from; $upto; $by): _range($from; $upto; $by)[] as $number | $number;

def any(source; condition): first((source | select(condition) | true), false);
def any(condition): any(.[]; condition);
def any: any(.);
def all(source; condition): any(source; condition | not) | not;
def all(condition): all(.[]; condition);
def all: all(.);
def IN(candidates): . as $value | any(candidates; . == $value);
def IN(source; candidates): any(source == candidates; .);
def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);

def recurse: ..;
def recurse(next): _search(def visit: ., (next | visit); visit);
def recurse(next; condition): recurse(next | select(condition));
def getpath($path): if $path == [] then . elif type == "string" then error else .[$path[0]] | getpath($path[1:]) end;
def _paths: select(_nests) | keys[] as $key | .[$key] | [[$key], .], (_paths | [[$key] + .[0], .[1]]);
def paths: _paths[0];
def paths(condition): [[], .], _paths | select(.[1] | condition)[0] | select(length > 0);

def map(each): [.[] | each];
def add(source): [source] | add;
def to_entries: . as $container | keys | map({key: ., value: $container[.]});
def from_entries: [{}, (.[] | {(.key // .Key // .name // .Name): .[if has("value") then "value" else "Value" end]})] | add;
def with_entries(each): [to_entries[] | each] | from_entries;
def _flat: .[] | if type == "array" then _flat else . end;
def flatten: [_flat];
def sort_by(key): _sort(map([key]));
def sort: _sort(.);
def unique: sort as $sorted | [range(length) | select(. == 0 or $sorted[.] != $sorted[. - 1]) | $sorted[.]];
def min: sort[0];
def max: sort[-1];
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];

def @text: tostring;
def @json: tojson;
def join($separator):
  [.[] | $separator, if type == "boolean" or type == "number" then tojson else . end] | [""] + .[1:] | add;

def test(pattern): test(pattern; null);
def match(pattern): match(pattern; null);
def match(pattern; flags): _matches(pattern; flags)[];
def _named: [{}, (.captures[] | select(.name) | {(.name): .string})] | add;
def capture(pattern): capture(pattern; null);
def capture(pattern; flags): match(pattern; flags) | _named;
def sub(pattern; replacement): sub(pattern; replacement; null);
def sub(pattern; replacement; flags):
  . as $text
  | [foreach (match(pattern; flags), null) as $match ([0, 0]; [.[1], $match.offset + $match.length];
      $text[.[0]:$match.offset], ($match | values | _named | first(replacement)))]
  | add;
def gsub(pattern; replacement): sub(pattern; replacement; "g");
def gsub(pattern; replacement; flags): sub(pattern; replacement; flags + "g");
def splits(pattern): splits(pattern; null);
def splits(pattern; flags):
  . as $text
  | foreach (match(pattern; flags + "g"), null) as $match ([0, 0]; [.[1], $match.offset + $match.length];
      $text[.[0]:$match.offset]);
def split(pattern; flags): [splits(pattern; flags)];
