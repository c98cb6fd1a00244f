#pragma once

namespace ckptview {

/// The process that started this one.
class ParentProcess {
public:
    ParentProcess();

    bool isAlive() const;
    /// Asks it to end, unless it has already.
    void terminate() const;

private:
    /// Its number, or on Windows a handle.
    int m_id;
};

} // namespace ckptview
