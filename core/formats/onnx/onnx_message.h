#pragma once

#include "core/formats/proto_walker.h"

#include <functional>

namespace ckptview::onnx {

/// A protobuf file that may be cut or damaged. A fault ends the message that it is in and is
/// remembered here, so that the messages around it are still read.
class ProtoFile {
public:
    explicit ProtoFile(SourcePtr bytes)
        : m_bytes(std::move(bytes))
        , m_cursor(*m_bytes)
        , m_outermost(m_cursor)
    {
    }
    ProtoFile(const ProtoFile&) = delete;
    ProtoFile& operator=(const ProtoFile&) = delete;

    /// Visits the fields of `message`, or of the file itself. False if a fault or the end came first.
    bool walk(const std::optional<ProtoField>& message, const std::function<void(const ProtoField&)>& visit);
    /// Empty if the end of the file cuts it.
    std::string text(const ProtoField& field) const { return isCut(field) ? "" : m_outermost.text(field); }
    void appendVarints(const ProtoField& field, std::vector<std::uint64_t>& numbers) const;
    bool isCut(const ProtoField& field) const { return field.wireType == 2 && field.end() > m_bytes->size(); }

    const SourcePtr& bytes() const { return m_bytes; }
    bool endsEarly() const { return m_endsEarly; }
    /// The first fault other than an early end.
    const std::string& fault() const { return m_fault; }

private:
    SourcePtr m_bytes;
    ByteCursor m_cursor;
    ProtoWalker m_outermost;
    bool m_endsEarly = false;
    std::string m_fault;
};

/// The fields of one message, to be looked up by number. As in protobuf, the last of a field wins.
class Message {
public:
    explicit Message(ProtoFile& file, const std::optional<ProtoField>& field = std::nullopt);

    /// False if a fault or the end of the file took some of its fields.
    bool isWhole() const { return m_isWhole; }
    const std::vector<ProtoField>& fields() const { return m_fields; }
    /// The length-delimited fields of that number.
    std::vector<ProtoField> all(std::uint32_t number) const;
    std::optional<ProtoField> last(std::uint32_t number, std::uint32_t wireType = 2) const;
    std::optional<Message> child(std::uint32_t number) const;
    std::string text(std::uint32_t number) const;
    std::optional<std::int64_t> integer(std::uint32_t number) const;
    std::vector<std::uint64_t> varints(std::uint32_t number) const;
    /// The bit patterns of float32 fields, packed or not.
    std::vector<std::uint32_t> floatBits(std::uint32_t number) const;

private:
    ProtoFile* m_file;
    std::vector<ProtoField> m_fields;
    bool m_isWhole = false;
};

} // namespace ckptview::onnx
