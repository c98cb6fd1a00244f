#include "core/formats/onnx/onnx_message.h"

#include "core/io/error.h"
#include "core/io/limits.h"

namespace ckptview::onnx {

bool ProtoFile::walk(
    const std::optional<ProtoField>& message, const std::function<void(const ProtoField&)>& visit)
{
    auto walker = message ? m_outermost.enter(*message) : m_outermost;
    while (true) {
        std::optional<ProtoField> field;
        try {
            field = walker.next();
        } catch (const TruncatedError&) {
            m_endsEarly = true;
            return false;
        } catch (const FormatError& error) {
            if (m_fault.empty()) {
                m_fault = error.what();
            }
            return false;
        }
        if (!field) {
            return true;
        }
        visit(*field);
    }
}

void ProtoFile::appendVarints(const ProtoField& field, std::vector<std::uint64_t>& numbers) const
{
    if (!isCut(field) && (field.wireType == 0 || field.wireType == 2)) {
        m_outermost.appendVarints(field, numbers);
    }
}

Message::Message(ProtoFile& file, const std::optional<ProtoField>& field)
    : m_file(&file)
{
    const bool reachesItsEnd = file.walk(field, [&](const ProtoField& each) {
        limits::require(m_fields.size(), limits::kObjects, "the number of objects");
        m_fields.push_back(each);
    });
    m_isWhole = reachesItsEnd && !(field && file.isCut(*field));
}

std::vector<ProtoField> Message::all(std::uint32_t number) const
{
    std::vector<ProtoField> found;
    std::ranges::copy_if(
        m_fields, std::back_inserter(found), [&](const ProtoField& field) { return field.is(number, 2); });
    return found;
}

std::optional<ProtoField> Message::last(std::uint32_t number, std::uint32_t wireType) const
{
    const auto found = std::find_if(m_fields.rbegin(), m_fields.rend(),
        [&](const ProtoField& field) { return field.is(number, wireType); });
    return found == m_fields.rend() ? std::nullopt : std::optional(*found);
}

std::optional<Message> Message::child(std::uint32_t number) const
{
    const auto field = last(number);
    return field ? std::optional(Message(*m_file, field)) : std::nullopt;
}

std::string Message::text(std::uint32_t number) const
{
    const auto field = last(number);
    return field ? m_file->text(*field) : "";
}

std::optional<std::int64_t> Message::integer(std::uint32_t number) const
{
    const auto field = last(number, 0);
    return field ? std::optional(static_cast<std::int64_t>(field->value)) : std::nullopt;
}

std::vector<std::uint64_t> Message::varints(std::uint32_t number) const
{
    std::vector<std::uint64_t> numbers;
    for (const auto& field : m_fields) {
        if (field.number == number) {
            m_file->appendVarints(field, numbers);
        }
    }
    return numbers;
}

std::vector<std::uint32_t> Message::floatBits(std::uint32_t number) const
{
    std::vector<std::uint32_t> patterns;
    for (const auto& field : m_fields) {
        if (field.is(number, 5)) {
            patterns.push_back(static_cast<std::uint32_t>(field.value));
        } else if (field.is(number, 2)) {
            limits::require(patterns.size() + field.value / 4, limits::kObjects, "the length of a list");
            const auto packed = m_file->text(field);
            for (std::size_t at = 0; at + 4 <= packed.size(); at += 4) {
                patterns.push_back(loadAt<std::uint32_t>(packed, at));
            }
        }
    }
    return patterns;
}

} // namespace ckptview::onnx
