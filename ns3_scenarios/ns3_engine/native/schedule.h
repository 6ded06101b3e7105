// The slots of a scheduled radio. Each goes to senders in a fresh random order, skipping any whose
// link has an end within reach of a link that has the slot already. So nothing collides.
#pragma once

#include "swarm.h"

#include "ns3/mobility-model.h"
#include "ns3/random-variable-stream.h"
#include "ns3/shuffle.h"
#include "ns3/simulator.h"

#include <algorithm>
#include <set>

namespace skygossip
{

class Schedule
{
  public:
    struct Member
    {
        // The UAVs that its next slot would occupy. None if it can't use one now.
        virtual std::vector<uint32_t> ChooseEnds() = 0;
        virtual void BeginSlot() = 0;
        virtual void EndSlot() = 0;

        ns3::Ptr<ns3::MobilityModel> mobility;
        std::set<uint32_t> neighbours;
        ns3::Time blockedUntil;
    };

    Schedule(const ScheduledRadio& radio, ns3::Ptr<ns3::PropagationLossModel> loss, int64_t stream)
        : radio(radio),
          m_loss(loss)
    {
        m_order->SetStream(stream);
    }

    void Connect(uint32_t uav, uint32_t peer, bool connected)
    {
        for (const auto& [one, other] : {std::pair(uav, peer), std::pair(peer, uav)})
        {
            members.at(one)->neighbours.erase(other);
            if (connected)
            {
                members[one]->neighbours.insert(other);
            }
        }
    }

    void SetBacklog(uint32_t uav, bool hasBacklog)
    {
        if (!hasBacklog)
        {
            m_waiting.erase(uav);
            return;
        }
        m_waiting.insert(uav);
        if (!m_next.IsPending())
        {
            const auto intoSlotNs = ns3::Simulator::Now().GetTimeStep() % radio.slotNs;
            const ns3::Time wait(intoSlotNs ? radio.slotNs - intoSlotNs : 0);
            m_next = ns3::Simulator::Schedule(wait, &Schedule::Turn, this);
        }
    }

    double SignalDbm(uint32_t uav, uint32_t peer) const
    {
        const auto from = members[uav]->mobility;
        return m_loss->CalcRxPower(radio.radiatedDbm, from, members[peer]->mobility);
    }

    double SlotBytes(uint32_t uav, uint32_t peer) const
    {
        const auto snrDb = std::max(SignalDbm(uav, peer) - radio.noiseDbm, radio.leastSnrDb);
        const auto mbps = radio.shannonMbps * std::log2(1 + std::pow(10, snrDb / 10));
        return std::min(mbps, radio.peakMbps) * radio.slotNs / 8000;
    }

    const ScheduledRadio radio;
    std::vector<Member*> members;

  private:
    void Turn()
    {
        // Booked first: a station whose message ends with the slot would book a second turn now.
        const ns3::Time slot(radio.slotNs);
        m_next = ns3::Simulator::Schedule(slot, &Schedule::Turn, this);
        for (const auto member : std::exchange(m_granted, {}))
        {
            member->EndSlot();
        }
        if (m_waiting.empty())
        {
            m_next.Cancel();
            return;
        }
        std::vector<uint32_t> order(m_waiting.begin(), m_waiting.end());
        ns3::Shuffle(order.begin(), order.end(), m_order);
        for (const auto uav : order)
        {
            if (!IsBlocked(uav))
            {
                TryToGrant(*members[uav], ns3::Simulator::Now() + slot);
            }
        }
    }

    bool IsBlocked(uint32_t uav) const
    {
        return members[uav]->blockedUntil > ns3::Simulator::Now();
    }

    void TryToGrant(Member& sender, ns3::Time until)
    {
        const auto ends = sender.ChooseEnds();
        if (ends.empty() || std::ranges::any_of(ends, std::bind_front(&Schedule::IsBlocked, this)))
        {
            return;
        }
        for (const auto end : ends)
        {
            members[end]->blockedUntil = until;
            for (const auto neighbour : members[end]->neighbours)
            {
                members[neighbour]->blockedUntil = until;
            }
        }
        m_granted.push_back(&sender);
        sender.BeginSlot();
    }

    ns3::Ptr<ns3::PropagationLossModel> m_loss;
    ns3::Ptr<ns3::UniformRandomVariable> m_order = ns3::CreateObject<ns3::UniformRandomVariable>();
    std::set<uint32_t> m_waiting;
    std::vector<Member*> m_granted;
    ns3::EventId m_next;
};

} // namespace skygossip
