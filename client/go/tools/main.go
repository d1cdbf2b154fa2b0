// Command tools generates ../refreshdv1 from the API's definition, without protoc.
// With -check it writes nothing, and fails if the committed code is out of date.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const (
	definitions = "../../../proto"
	definition  = "refreshd/v1/decisions.proto"
	module      = "refreshd.example/client/go"
)

func main() {
	check := flag.Bool("check", false, "compare with the committed code instead of writing it")
	flag.Parse()
	log.SetFlags(0)

	request, err := compile()
	if err != nil {
		log.Fatal(err)
	}
	for _, plugin := range []string{"protoc-gen-go", "protoc-gen-go-grpc"} {
		if err := generate(plugin, request, *check); err != nil {
			log.Fatalf("%s: %v", plugin, err)
		}
	}
}

// compile returns the request that protoc would give to a plugin.
func compile() ([]byte, error) {
	compiler := protocompile.Compiler{
		Resolver:       &protocompile.SourceResolver{ImportPaths: []string{definitions}},
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	files, err := compiler.Compile(context.Background(), definition)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{definition},
		Parameter:      new(fmt.Sprintf("module=%s,M%s=%[1]s/refreshdv1", module, definition)),
		ProtoFile:      []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(files[0])},
	})
}

func generate(plugin string, request []byte, check bool) error {
	command := exec.Command("go", "tool", plugin)
	command.Stdin, command.Stderr = bytes.NewReader(request), os.Stderr
	output, err := command.Output()
	if err != nil {
		return err
	}
	var response pluginpb.CodeGeneratorResponse
	if err := proto.Unmarshal(output, &response); err != nil {
		return err
	}
	if response.Error != nil {
		return errors.New(response.GetError())
	}
	for _, file := range response.File {
		path := filepath.Join("..", file.GetName())
		if !check {
			if err := os.WriteFile(path, []byte(file.GetContent()), 0o644); err != nil {
				return err
			}
		} else if committed, _ := os.ReadFile(path); string(committed) != file.GetContent() {
			return fmt.Errorf("%s is out of date: run `go generate` in client/go", file.GetName())
		}
	}
	return nil
}
