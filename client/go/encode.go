package refreshd

import (
	"encoding/json"
	"errors"
	"strconv"
)

var errTooDeep = errors.New("nested too deep")

// identityKeys are written first, so that a reader knows the object before it meets the rest.
var identityKeys = [...]string{"apiVersion", "kind", "metadata"}

// appendObject writes unstructured content as JSON. It is several times cheaper than encoding/json,
// which reflects on every value and sorts every map. The service does not care for key order.
func appendObject(out []byte, content map[string]any) (_ []byte, err error) {
	out = append(out, '{')
	for _, key := range identityKeys {
		if out, err = appendMember(out, key, content[key], 1); err != nil {
			return out, err
		}
	}
	for key, value := range content {
		if key == identityKeys[0] || key == identityKeys[1] || key == identityKeys[2] {
			continue
		}
		if out, err = appendMember(out, key, value, 1); err != nil {
			return out, err
		}
	}
	return closeWith(out, '}'), nil
}

func appendMember(out []byte, key string, value any, depth int) ([]byte, error) {
	out, err := appendValue(append(appendString(out, key), ':'), value, depth)
	return append(out, ','), err
}

// appendValue writes a value that lies inside depth maps and lists.
func appendValue(out []byte, value any, depth int) (_ []byte, err error) {
	switch value := value.(type) {
	case string:
		return appendString(out, value), nil
	case map[string]any:
		if depth == maxDepth {
			return out, errTooDeep
		}
		out = append(out, '{')
		for key, member := range value {
			if out, err = appendMember(out, key, member, depth+1); err != nil {
				return out, err
			}
		}
		return closeWith(out, '}'), nil
	case []any:
		if depth == maxDepth {
			return out, errTooDeep
		}
		out = append(out, '[')
		for _, item := range value {
			if out, err = appendValue(out, item, depth+1); err != nil {
				return out, err
			}
			out = append(out, ',')
		}
		return closeWith(out, ']'), nil
	case int64:
		return strconv.AppendInt(out, value, 10), nil
	case bool:
		return strconv.AppendBool(out, value), nil
	case nil:
		return append(out, "null"...), nil
	default:
		text, err := json.Marshal(value)
		return append(out, text...), err
	}
}

// closeWith ends a map or list, in place of the comma after its last item.
func closeWith(out []byte, bracket byte) []byte {
	if last := len(out) - 1; out[last] == ',' {
		out = out[:last]
	}
	return append(out, bracket)
}

var needsEscape = func() (table [256]bool) {
	for control := range ' ' {
		table[control] = true
	}
	table['"'], table['\\'] = true, true
	return table
}()

func appendString(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	start := 0
	for index := range len(text) {
		char := text[index]
		if !needsEscape[char] {
			continue
		}
		out = append(out, text[start:index]...)
		start = index + 1
		switch char {
		case '"', '\\':
			out = append(out, '\\', char)
		case '\n':
			out = append(out, '\\', 'n')
		default:
			out = append(out, '\\', 'u', '0', '0', hex[char>>4], hex[char&0xf])
		}
	}
	return append(append(out, text[start:]...), '"')
}
